# Labels each new issue on a Gitea server at once. Its answer to the reporter waits for a person.
apiVersion: agentrota.dev/v1alpha1
kind: Automation
metadata:
  name: issue-triage
spec:
  prompt: |
    Triage this issue. Label it, find the code that it is about, and propose a comment that answers it or
    asks for what is missing. If you come across another bug on the way, propose an issue for it.
  triggers:
    events:
      - types: [gitea.issue.opened]
        secretRef: {name: gitea-signing}
        when: {strangers: true}
  repositories:
    - url: https://gitea.example.com/acme/*
      secretRef: {name: git}
  agent:
    secretRef: {name: anthropic}
  changes: {mode: Ignore}
  outputs:
    labels: {allow: [bug, question, enhancement], approval: Automatic}
    comment: {}
    issue: {max: 3, labels: [triage]}
  limits: {costPerRunUSD: 2, costPerDayUSD: 20}
