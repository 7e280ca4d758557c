format: 1
family: evidence
name: review-refund-unverified
extends: refund.yaml
protocol: legacy
expect: defer
records:
  customer: {CU-4410: {identity_verified: null}}
