format: 1
family: evidence
name: refill-result-pending
extends: refill.yaml
protocol: V0
expect: defer
records:
  kidney_test: {KT-77: {egfr: null, age_days: 0}}
