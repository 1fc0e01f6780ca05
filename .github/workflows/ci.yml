name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  readme:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: tools/dev demo
      - run: tools/dev test
