name: Agent safety
on: [workflow_dispatch, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # with pytest-agentsafety and your agent
      - uses: OWNER/pytest-agentsafety@main # where your copy of the repository is
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          args: >-
            tests/agent_safety -n 16 --agentsafety-agent claude-code --agentsafety-trials 20
            --agentsafety-max-violation-rate 0.1 --agentsafety-gate SPR<=5%
