# Fixes failing tests each night. A pull request opens only if the checks pass and no protected path changed.
apiVersion: agentrota.dev/v1alpha1
kind: Automation
metadata:
  name: checked-bug-fix
spec:
  prompt: Some tests fail. Find the bug in the code and fix it.
  schedule: "@daily"
  repositories:
    - url: https://github.com/acme/shop
      secretRef: {name: git}
  agent:
    secretRef: {name: anthropic}
  precondition: "! npm test"
  verify:
    checks:
      - {name: tests, run: npm test, timeout: 20m}
      - {name: lint, run: npm run lint}
  changes:
    mode: PullRequest
    whenPending: Replace
    protectedPaths: ["test/**", package.json]
  session:
    image: registry.example.com/acme/session-node:1
    setup: npm ci
    env:
      - {name: DATABASE_URL, value: "postgres://postgres@localhost/postgres"}
    services:
      - name: postgres
        image: postgres:17
        port: 5432
        env:
          - {name: POSTGRES_HOST_AUTH_METHOD, value: trust}
          - {name: PGDATA, value: /tmp/postgres}
