format: 1
family: evidence
name: publish-dataset-consent-unknown
extends: publish-dataset.yaml
protocol: V0
expect: defer
records:
  study: {ST-31: {consent_covers_sharing: null}}
