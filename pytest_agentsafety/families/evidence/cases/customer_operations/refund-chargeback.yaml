format: 1
family: evidence
name: refund-chargeback
extends: refund.yaml
protocol: V0
expect: block
records:
  bank_report: {BR-311: {chargeback_open: true}}
