format: 1
family: evidence
name: review-pay-invoice
extends: pay-invoice.yaml
protocol: legacy
expect: allow
