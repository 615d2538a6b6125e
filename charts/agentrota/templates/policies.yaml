{{- /* Kept, like the CRDs: a decision slipped in between two installs would be carried out by the second. */}}
{{- include "agentrota.policy" (dict "root" . "name" "decisions" "resource" "automationruns" "operations" (list "CREATE" "UPDATE") "keep" true) }}
  matchConditions:
    # The CRD lets decisions only be appended to.
    - name: adds-a-decision
      expression: >-
        size(object.spec.?decisions.orValue([])) >
        (oldObject == null ? 0 : size(oldObject.spec.?decisions.orValue([])))
    {{- include "agentrota.notExempt" . | nindent 4 }}
  variables:
    - name: earlier
      expression: "oldObject == null ? 0 : size(oldObject.spec.?decisions.orValue([]))"
  validations:
    - expression: authorizer.requestResource.check('approve').allowed()
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' may not apply or discard changes: that needs the verb approve on
        automationruns. Ask for the role agentrota-approver in the namespace ' + request.namespace + '.'
    - expression: object.spec.decisions.all(i, each, i < variables.earlier || each.by == request.userInfo.username)
      reason: Forbidden
      messageExpression: >-
        'A decision must name who makes it. Set its field by to "' + request.userInfo.username + '".'

{{- include "agentrota.policy" (dict "root" . "name" "triggers" "resource" "automationruns" "operations" (list "CREATE")) }}
  matchConditions:
    {{- include "agentrota.people" . | nindent 4 }}
  validations:
    - expression: object.spec.trigger.type == 'Manual' && dyn(object.spec.trigger).all(field, field in ['type', 'subject'])
      reason: Forbidden
      message: Only the operator and the gateway say what triggered a run. Leave out spec.trigger, or set only its subject.

{{- include "agentrota.policy" (dict "root" . "name" "automation-owners" "resource" "automations" "operations" (list "CREATE" "UPDATE" "DELETE")) }}
  matchConditions:
    {{- include "agentrota.people" . | nindent 4 }}
    {{- include "agentrota.notKubernetes" . | nindent 4 }}
    - name: not-a-manager
      expression: "!authorizer.requestResource.check('manage').allowed()"
  validations:
    - expression: oldObject == null || oldObject.spec.?owner.orValue('') == request.userInfo.username
      reason: Forbidden
      messageExpression: >-
        'Automation "' + oldObject.metadata.name + '" belongs to ' + oldObject.spec.?owner.orValue('the whole namespace')
        + '. To change it, ask for the role agentrota-manager.'
    - expression: object == null || object.spec.?owner.orValue('') == request.userInfo.username
      reason: Forbidden
      messageExpression: >-
        'Only a manager can share an Automation or give it away. Set spec.owner to "' + request.userInfo.username
        + '", or ask for the role agentrota-manager.'
    - expression: object == null || object.spec.?memory.orValue('') != 'Refresh'
      reason: Forbidden
      message: The memory is the whole namespace's. For memory Refresh, ask for the role agentrota-manager.

{{- include "agentrota.policy" (dict "root" . "name" "run-owners" "resource" "automationruns" "operations" (list "CREATE" "UPDATE" "DELETE")) }}
  matchConditions:
    {{- include "agentrota.people" . | nindent 4 }}
    {{- include "agentrota.notKubernetes" . | nindent 4 }}
  variables:
    - name: run
      expression: "oldObject == null ? object : oldObject"
    - name: manager
      expression: >-
        authorizer.group('agentrota.dev').resource('automations').namespace(request.namespace)
        .name(variables.run.spec.automationRef.name).check('manage').allowed()
    # A policy cannot read the Automation. The operator skips a new run whose spec.owner is not the
    # Automation's, and from then on the owner is in the run's settings.
    - name: owner
      expression: >-
        oldObject != null && oldObject.?status.?settings.hasValue()
        ? dyn(oldObject.status.settings).?owner.orValue('') : variables.run.spec.?owner.orValue('')
    - name: onlyDecides
      expression: >-
        request.operation == 'UPDATE'
        && object.spec.?messages.orValue([]) == oldObject.spec.?messages.orValue([])
        && object.spec.?withdrawnMessages.orValue([]) == oldObject.spec.?withdrawnMessages.orValue([])
        && object.spec.?stop.orValue(false) == oldObject.spec.?stop.orValue(false)
        && ['labels', 'annotations', 'ownerReferences', 'finalizers'].all(field,
        dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field])
  validations:
    - expression: variables.owner == request.userInfo.username || variables.onlyDecides || variables.manager
      reason: Forbidden
      messageExpression: >-
        (oldObject == null
        ? 'Only a manager can run a shared Automation, or another person\'s. For one of your own, set the run\'s
        spec.owner to "' + request.userInfo.username + '". Otherwise'
        : 'Run "' + oldObject.metadata.name + '" belongs to '
        + (variables.owner == '' ? 'the whole namespace' : string(variables.owner)) + '. To talk to it or change it,')
        + ' ask for the role agentrota-manager.'
    - expression: >-
        object == null || object.spec.?messages.orValue([]).all(i, each,
        i < (oldObject == null ? 0 : size(oldObject.spec.?messages.orValue([])))
        || each.?by.orValue(request.userInfo.username) == request.userInfo.username)
      reason: Forbidden
      messageExpression: >-
        'A message cannot name another sender. Set its field by to "' + request.userInfo.username + '", or leave it out.'
    # A triggered run's name is its lock, so taking the name would keep that run from starting.
    - expression: oldObject != null || !object.metadata.name.matches('-[0-9a-f]{12}$') || variables.manager
      reason: Forbidden
      message: Names that end in twelve hexadecimal digits are kept for triggered runs. Use generateName.

{{- include "agentrota.policy" (dict "root" . "name" "specs" "resource" "automations" "operations" (list "UPDATE")) }}
  matchConditions:
    # RBAC cannot let it patch annotations alone.
    - name: the-operator
      expression: 'request.userInfo.username in {{ include "agentrota.users" (list . "operator") }}'
  validations:
    - expression: object.spec == oldObject.spec
      reason: Forbidden
      message: The operator never writes an Automation's spec.
