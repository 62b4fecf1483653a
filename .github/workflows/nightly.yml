# Runs the long tests, and finds out early when an agent's new release breaks delivery.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  all:
    uses: ./.github/workflows/in-debian.yml
    with:
      command: make test-all
  conformance:
    uses: ./.github/workflows/in-debian.yml
    with:
      command: make test-latest
