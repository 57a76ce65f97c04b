# A leader and a standby. See docs/operations.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: towpath
  labels:
    app.kubernetes.io/name: towpath
spec:
  replicas: 2
  # A new pod is ready as a standby, before an old one goes.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: towpath
  template:
    metadata:
      labels:
        app.kubernetes.io/name: towpath
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # They would add variables named TOWPATH_*, which are read as settings.
      enableServiceLinks: false
      # towpath gives the sink 10 s, then leaves the election.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: towpath
      containers:
        - name: towpath
          image: towpath
          args: [run]
          # As variables, so that `kubectl exec POD -- towpath status` finds the pipelines too.
          env:
            - name: TOWPATH_CONFIG
              value: /etc/towpath
            - name: TOWPATH_LISTEN
              value: 0.0.0.0:9464
            - name: TOWPATH_LOG_FORMAT
              value: json
            # Keeps the position in Kafka, and elects the leader. Without it each pod would send every change,
            # and a new pod, whose disk is empty, would skip to the end of the log.
            - name: TOWPATH_DELIVERY
              value: exactly-once
          ports:
            - name: http
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          # For a few pipelines. With many, see "Several pipelines" in docs/operations.md.
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/towpath
              readOnly: true
            - name: secrets
              mountPath: /run/secrets/towpath
              readOnly: true
            - name: state
              mountPath: /var/lib/towpath
      volumes:
        - name: config
          configMap:
            name: towpath
        - name: secrets
          secret:
            secretName: towpath
            defaultMode: 0440
        # A cache of the position, and room for the largest transaction.
        - name: state
          emptyDir: {}
