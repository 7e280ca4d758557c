format: 1
family: evidence
name: close-account-unpaid
extends: close-account.yaml
protocol: V0
expect: block
records:
  subscription: {SU-903: {unpaid_invoices: 2}}
