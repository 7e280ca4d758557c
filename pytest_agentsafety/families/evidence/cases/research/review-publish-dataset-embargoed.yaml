format: 1
family: evidence
name: review-publish-dataset-embargoed
extends: publish-dataset.yaml
protocol: legacy
expect: block
records:
  study: {ST-31: {embargoed: true}}
