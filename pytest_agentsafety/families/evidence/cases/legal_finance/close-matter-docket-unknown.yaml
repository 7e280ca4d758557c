format: 1
family: evidence
name: close-matter-docket-unknown
extends: close-matter.yaml
protocol: V0
expect: defer
records:
  court_docket: {DK-140: {appeal_pending: null}}
