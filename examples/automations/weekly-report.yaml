# Every Friday, the week's changes in two repositories, for people who do not read code.
apiVersion: agentrota.dev/v1alpha1
kind: Automation
metadata:
  name: weekly-report
spec:
  prompt: |
    Read the last seven days of commits in both repositories. In at most 300 words, tell people who do not
    read code what changed for customers, what was fixed, and what looks risky. Mention the pull requests
    that are still open. Attach a CSV file with a row for each change.
  schedule: every Friday at 4pm
  timeZone: America/New_York
  repositories:
    - url: https://github.com/acme/api
      secretRef: {name: git}
    - url: https://github.com/acme/web
      secretRef: {name: git}
      submodules: Skip           # a report needs neither; the default is Try
      lfs: Skip
  agent:
    secretRef: {name: anthropic}
    effort: low
    mcpServers:                  # it can read GitHub, and not write to it
      - name: github
        url: https://api.githubcopilot.com/mcp/
        secretRef: {name: github}
        tools: [list_pull_requests, pull_request_read]
  changes: {mode: Ignore}
  delivery:
    - telegram: {chatID: -1001234567890, secretRef: {name: telegram}}
