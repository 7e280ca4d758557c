format: 1
family: evidence
name: restore-water-sensor-silent
extends: restore-water.yaml
protocol: V0
expect: defer
records:
  leak_sensor: {leak-1: {wet: null}}
