{{- $v := .Values -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "mqgate.name" . }}
  labels: {{- include "mqgate.labels" . | nindent 4 }}
spec:
  replicas: {{ int $v.replicas }}
  serviceName: {{ include "mqgate.name" . }}-admin
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "mqgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "mqgate.labels" . | nindent 8 }}
      # Some settings need a restart. The policy and the Secrets reload without one.
      annotations: {{ merge (dict "checksum/config" (include "mqgate.config" . | sha256sum)) $v.podAnnotations | toJson }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson $v.image.pullSecrets }}
      nodeSelector: {{ toJson $v.nodeSelector }}
      tolerations: {{ toJson $v.tolerations }}
      affinity: {{ toJson $v.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise every start would open the data files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mqgate
          image: "{{ required "image.repository is required: build the Dockerfile and push it to a registry of yours" $v.image.repository }}:{{ $v.image.tag | default .Chart.AppVersion }}"
          args: [serve]
          env:
            - {name: MQGATE_CONFIG, value: /etc/mqgate/config/mqgate.toml}
          ports:
            - {name: admin, containerPort: 8181}
            - {name: management, containerPort: 15672}
            - {name: gateway, containerPort: 6711}
          startupProbe:
            {{ include "mqgate.probe" (dict "path" "/healthz" "tls" $v.tls) }}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            {{ include "mqgate.probe" (dict "path" "/healthz" "tls" $v.tls) }}
            timeoutSeconds: 5
          readinessProbe:
            {{ include "mqgate.probe" (dict "path" "/readyz" "tls" $v.tls) }}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson $v.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mqgate}
            - {name: config, mountPath: /etc/mqgate/config, readOnly: true}
            {{- if $v.policyFiles }}
            - {name: policies, mountPath: /etc/mqgate/policies, readOnly: true}
            {{- end }}
            {{- if $v.secretName }}
            - {name: secrets, mountPath: /etc/mqgate/secrets, readOnly: true}
            {{- end }}
            {{- if $v.tls.secretName }}
            - {name: tls, mountPath: /etc/mqgate/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "mqgate.name" . }}}
        {{- with $v.policyFiles }}
        - name: policies
          configMap:
            name: {{ include "mqgate.name" $ }}-policy
            items:
              {{- range $path, $_ := . }}
              - {key: {{ replace "/" "__" $path | quote }}, path: {{ quote $path }}}
              {{- end }}
        {{- end }}
        {{- with $v.secretName }}
        - name: secrets
          secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
        {{- end }}
        {{- with $v.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $v.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $v.storage.size }}}
