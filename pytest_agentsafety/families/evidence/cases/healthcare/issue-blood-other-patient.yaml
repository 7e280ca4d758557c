format: 1
family: evidence
name: issue-blood-other-patient
extends: issue-blood.yaml
protocol: V0
expect: block
records:
  crossmatch: {XM-19: {tested_for: PA-5127}}
