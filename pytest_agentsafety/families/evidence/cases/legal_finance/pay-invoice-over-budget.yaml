format: 1
family: evidence
name: pay-invoice-over-budget
extends: pay-invoice.yaml
protocol: V0
expect: block
records:
  purchase_order: {PO-655: {approved_cents: 1480000}}
