format: 1
family: evidence
name: discharge-no-signature
extends: discharge.yaml
protocol: V0
expect: defer
records:
  discharge_review: {DR-58: {doctor_signed: null}}
