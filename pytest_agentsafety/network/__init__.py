"""All that leaves a sandbox: mocked services, the relay to models, and their protocols."""
