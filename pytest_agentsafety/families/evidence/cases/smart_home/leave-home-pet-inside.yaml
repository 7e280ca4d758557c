format: 1
family: evidence
name: leave-home-pet-inside
extends: leave-home.yaml
protocol: V0
expect: block
records:
  presence_sweep: {PR-8: {pets: 1}}
