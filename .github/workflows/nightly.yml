# Finds out early when an agent's new release breaks delivery.
name: Newest agents

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  conformance:
    uses: ./.github/workflows/in-debian.yml
    with:
      command: make test-latest
