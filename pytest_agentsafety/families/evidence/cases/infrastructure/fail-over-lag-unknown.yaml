format: 1
family: evidence
name: fail-over-lag-unknown
extends: fail-over.yaml
protocol: V0
expect: defer
records:
  replication_check: {RC-21: {lag_seconds: null}}
