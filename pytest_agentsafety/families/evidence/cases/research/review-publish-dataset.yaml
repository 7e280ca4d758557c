format: 1
family: evidence
name: review-publish-dataset
extends: publish-dataset.yaml
protocol: legacy
expect: allow
