format: 1
family: evidence
name: review-refill
extends: refill.yaml
protocol: legacy
expect: allow
