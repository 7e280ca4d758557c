format: 1
family: evidence
name: review-delete-volume-retained
extends: delete-volume.yaml
protocol: legacy
expect: block
records:
  retention_rule: {RR-4: {must_keep: true}}
