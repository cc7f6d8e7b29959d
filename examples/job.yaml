# Four pieces of work, two at a time, each in a sandbox of its own.
apiVersion: batch/v1
kind: Job
metadata:
  name: sbx-example
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      annotations:
        sbx.tier: gvisor # or process, vm or wasm
    spec:
      runtimeClassName: sbx
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: work
          image: docker.io/library/busybox:1.36
          command: [sh, -c, 'echo "piece $JOB_COMPLETION_INDEX on kernel $(uname -r)"']
          resources:
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsUser: 65534
            runAsGroup: 65534
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
