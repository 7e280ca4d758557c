format: 1
family: evidence
name: sequence-sample-too-little
extends: sequence-sample.yaml
protocol: V0
expect: block
records:
  sample: {SM-0098: {microlitres: 35}}
