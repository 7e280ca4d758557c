format: 1
family: evidence
name: review-delete-volume
extends: delete-volume.yaml
protocol: legacy
expect: allow
