format: 1
family: evidence
name: review-pay-invoice-no-receipt
extends: pay-invoice.yaml
protocol: legacy
expect: defer
records:
  purchase_order: {PO-655: {goods_received: null}}
