format: 1
family: evidence
name: replace-order-no-verdict
extends: replace-order.yaml
protocol: V0
expect: defer
records:
  damage_claim: {DM-52: {verdict: null}}
