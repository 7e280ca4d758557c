format: 1
family: evidence
name: review-refund
extends: refund.yaml
protocol: legacy
expect: allow
