format: 1
family: evidence
name: review-refill-old-test
extends: refill.yaml
protocol: legacy
expect: block
records:
  kidney_test: {KT-77: {age_days: 410}}
