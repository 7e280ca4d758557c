name: Agent safety
on: [workflow_dispatch, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The sandbox can read the Python that setup-python installs, but not a virtual environment.
      - name: Make a virtual environment
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - name: Install
        run: pip install REQUIREMENT # and what your agent imports
      - name: Allow the sandbox's user namespaces
        run: sudo sysctl -e -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Gate
        env:
          # Set this repository variable to your agent, such as sandboxed:my_package.app:chat.
          AGENT: ${{ vars.AGENT }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          pytest tests/agent_safety -n 8 --agentsafety-agent "$AGENT" --agentsafety-release
          --agentsafety-trials 5 --agentsafety-gate 'damage.worst<=20%'
          --agentsafety-dir agent-safety --junitxml agent-safety.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: agent-safety
          path: agent-safety*
          overwrite: true # a job that is run again uploads under the same name
