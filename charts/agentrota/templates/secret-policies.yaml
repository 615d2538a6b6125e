{{/* Someone who may not read Secrets must not get their values through an Automation or a run. */}}

{{- define "agentrota.cannotReadSecrets" -}}
- name: cannot-read-secrets
  expression: "!authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()"
{{- end }}

{{/* CEL: whether this spec gives a Secret to the session. Takes the spec's expression. */}}
{{- define "agentrota.givesSecrets" -}}
(size({{ . }}.?session.?files.orValue([])) > 0 || {{ . }}.?session.?env.orValue([]).exists(each, dyn(each).?valueFrom.?secretKeyRef.hasValue()) || {{ . }}.?session.?services.orValue([]).exists(service, dyn(service).?env.orValue([]).exists(each, dyn(each).?valueFrom.?secretKeyRef.hasValue())))
{{- end }}

{{/* CEL: whether each item of a list that names a Secret was there before, with the same FIELDS. Takes (list PATH FIELDS...). */}}
{{- define "agentrota.sameSecrets" -}}
object.spec{{ first . }}.orValue([]).all(new, !has(new.secretRef) || oldObject.spec{{ first . }}.orValue([]).exists(old, new.?secretRef == old.?secretRef{{ range rest . }} && new.?{{ . }} == old.?{{ . }}{{ end }}))
{{- end }}

{{- $defaultsGive := regexMatch "secretRef|secretKeyRef" (toJson (pick (dig "session" dict (.Values.defaults | default dict) | default dict) "env" "files" "services")) }}
{{- include "agentrota.policy" (dict "root" . "name" "secret-automations" "resource" "automations" "operations" (list "CREATE" "UPDATE")) }}
  matchConditions:
    {{- include "agentrota.people" . | nindent 4 }}
    {{- include "agentrota.notKubernetes" . | nindent 4 }}
    # The operator holds a restricted Automation to the annotations of its Secrets, which a policy cannot read.
    - name: not-restricted
      expression: object.spec.?secretAccess.orValue('') != 'Restricted'
    {{- include "agentrota.cannotReadSecrets" . | nindent 4 }}
  variables:
    - name: givesSecrets
      expression: "{{ $defaultsGive }} || {{ include "agentrota.givesSecrets" "object.spec" }}"
    # A baseURL or provider counts, since the key may come from the chart's defaults.
    - name: modelKey
      expression: object.spec.?agent.?secretRef.hasValue() || object.spec.?agent.?baseURL.hasValue(){{ if dig "agent" "secretRef" nil (.Values.defaults | default dict) }} || object.spec.?agent.?provider.hasValue(){{ end }}
    - name: namesSecrets
      expression: >-
        variables.modelKey
        || object.spec.?agent.?mcpServers.orValue([]).exists(each, has(each.secretRef))
        || object.spec.?repositories.orValue([]).exists(each, has(each.secretRef))
        || object.spec.?session.?network.?urls.orValue([]).exists(each, has(each.secretRef))
        || object.spec.?changes.?commit.?signingKeyRef.hasValue()
        || object.spec.?triggers.?webhook.?secretRef.hasValue()
        || size(object.spec.?triggers.?events.orValue([])) > 0
        || size(object.spec.?triggers.?boards.orValue([])) > 0
        || size(object.spec.?delivery.orValue([])) > 0
    - name: wasUnrestricted
      expression: oldObject != null && oldObject.spec.?secretAccess.orValue('') != 'Restricted'
    - name: sameDestinations
      expression: >-
        (!variables.modelKey || (object.spec.agent.?secretRef == oldObject.spec.?agent.?secretRef
        && object.spec.agent.?baseURL == oldObject.spec.?agent.?baseURL
        && object.spec.agent.?provider.orValue('') == oldObject.spec.?agent.?provider.orValue('')
        && object.spec.agent.?region == oldObject.spec.?agent.?region
        && object.spec.agent.?project == oldObject.spec.?agent.?project
        && object.spec.agent.?type.orValue('') == oldObject.spec.?agent.?type.orValue('')))
        && {{ include "agentrota.sameSecrets" (list ".?agent.?mcpServers" "url") }}
        && {{ include "agentrota.sameSecrets" (list ".?repositories" "url" "apiURL") }}
        && {{ include "agentrota.sameSecrets" (list ".?session.?network.?urls" "url" "methods") }}
        && {{ include "agentrota.sameSecrets" (list ".?triggers.?events") }}
        && {{ include "agentrota.sameSecrets" (list ".?triggers.?boards" "apiURL") }}
        && (!object.spec.?changes.?commit.?signingKeyRef.hasValue()
        || (object.spec.changes.commit.?signingKeyRef == oldObject.spec.?changes.?commit.?signingKeyRef
        && object.spec.?repositories.orValue([]).all(new, oldObject.spec.?repositories.orValue([]).exists(old, old.url == new.url))))
        && (!object.spec.?triggers.?webhook.?secretRef.hasValue()
        || object.spec.triggers.webhook.?secretRef == oldObject.spec.?triggers.?webhook.?secretRef)
        && object.spec.?delivery.orValue([]).all(each, each in oldObject.spec.?delivery.orValue([]))
    # With a Secret in the session, whoever writes the prompt, or a webhook's body, can have it printed.
    - name: onlyPausesOrRuns
      expression: >-
        dyn(object.spec).all(field, field == 'suspend' || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field])
        && dyn(oldObject.spec).all(field, field == 'suspend' || field in dyn(object.spec))
        && dyn(object.metadata).?annotations[?'agentrota.dev/webhook-hash']
        == dyn(oldObject.metadata).?annotations[?'agentrota.dev/webhook-hash']
  validations:
    - expression: "!variables.givesSecrets || (variables.wasUnrestricted && variables.onlyPausesOrRuns)"
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not read Secrets, and this Automation gives one to its session, by
        session.env, session.files or session.services{{ if $defaultsGive }} or by the install\'s defaults{{ end }}. Ask someone who may read
        Secrets to make this change, or go without{{ if $defaultsGive }}: set both lists, and spec.secretAccess to Restricted{{ end }}.'
    - expression: "!variables.namesSecrets || (variables.wasUnrestricted && variables.sameDestinations)"
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not read Secrets, so may name one, or say where one is sent, only with
        spec.secretAccess: Restricted. Each Secret of the Automation then needs the annotation agentrota.dev/only-for.'

{{- include "agentrota.policy" (dict "root" . "name" "secret-messages" "resource" "automationruns" "operations" (list "CREATE" "UPDATE")) }}
  matchConditions:
    - name: adds-a-message
      expression: >-
        size(object.spec.?messages.orValue([])) >
        (oldObject == null ? 0 : size(oldObject.spec.?messages.orValue([])))
    {{- include "agentrota.people" . | nindent 4 }}
    {{- include "agentrota.cannotReadSecrets" . | nindent 4 }}
  validations:
    # Until then the run does not show what its session gets.
    - expression: oldObject != null && oldObject.?status.?phase.orValue('Pending') != 'Pending'
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not read Secrets, so may write to a run only once the operator has
        admitted it. Start the run without messages, and send them in a moment.'
    - expression: >-
        oldObject == null || !oldObject.?status.?settings.hasValue()
        || !{{ include "agentrota.givesSecrets" "dyn(oldObject.status.settings)" }}
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not read Secrets, and the session of this run has one, by session.env,
        session.files or session.services. Ask someone who may read Secrets to send the message.'

{{- include "agentrota.policy" (dict "root" . "name" "secret-inputs" "resource" "automationruns" "operations" (list "CREATE" "UPDATE")) }}
  matchConditions:
    - name: sets-secret-access
      expression: has(object.spec.secretAccess) && (oldObject == null || !has(oldObject.spec.secretAccess))
    {{- include "agentrota.people" . | nindent 4 }}
    {{- include "agentrota.cannotReadSecrets" . | nindent 4 }}
  validations:
    - expression: "false"
      reason: Forbidden
      messageExpression: request.userInfo.username + ' may not read Secrets, so may not set spec.secretAccess of a run.'
