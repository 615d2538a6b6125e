# Reviews each pull request, with comments on its lines. Someone with write access can ask again with /review.
# To try it on one: agentrota run pull-request-review --subject acme/api#12 --input focus=security
apiVersion: agentrota.dev/v1alpha1
kind: Automation
metadata:
  name: pull-request-review
spec:
  prompt: |
    Review this pull request for {{inputs.focus}}. Read the code around each change before you judge it.
    Propose one review: a short summary, and a comment on each line that has a real problem.
  inputs:
    - name: focus
      description: What to look for.
      default: bugs
      choices: [bugs, security, performance]
  triggers:
    events:
      - types: [github.pull_request.opened, github.pull_request.ready_for_review, github.pull_request.updated]
        secretRef: {name: github-signing}
      - types: [github.comment.created]
        secretRef: {name: github-signing}
        when: {command: /review, drafts: true}
        cooldown: "0"
  repositories:
    - url: https://github.com/acme/api
      secretRef: {name: git}
  agent:
    secretRef: {name: anthropic}
  changes: {mode: Ignore}
  outputs:
    review: {approval: Automatic}
    status: {}
  limits: {costPerRunUSD: 3, costPerDayUSD: 40}
