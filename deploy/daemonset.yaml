apiVersion: v1
kind: Namespace
metadata:
  name: gtrace
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gtrace
  namespace: gtrace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gtrace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gtrace
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9747"
    spec:
      # The jobs are in other pods.
      hostPID: true
      # This gives gtrace the node's host name, which its dumps bear.
      hostNetwork: true
      automountServiceAccountToken: false
      # Before Linux 6.10, taking the probes out of a large job takes minutes.
      terminationGracePeriodSeconds: 600
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: gtrace
          image: REGISTRY/gtrace:VERSION # built from Containerfile
          args: [watch, --all, "--listen=:9747", --dumps=/var/lib/gtrace, --sysfs=/host/sys]
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          ports:
            - {name: metrics, containerPort: 9747}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: dumps, mountPath: /var/lib/gtrace}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: dumps
          hostPath: {path: /var/lib/gtrace, type: DirectoryOrCreate}
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: tmp
          emptyDir: {}
