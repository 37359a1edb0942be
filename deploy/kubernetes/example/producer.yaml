# It may run on any node, and needs nothing of its host.
apiVersion: batch/v1
kind: Job
metadata:
  name: producer
spec:
  backoffLimit: 6
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: producer
          image: training
          command: [python, /app/produce.py]
          args: ["trainer-0.trainer:7411", "trainer-1.trainer:7411"]
          env:
            - {name: HEADRACE_SERVER_NAME, value: headraced}
            - {name: HEADRACE_CA, value: /etc/headrace/client/ca.crt}
            - name: HEADRACE_TOKEN
              valueFrom:
                secretKeyRef: {name: headrace-client, key: token}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: client, mountPath: /etc/headrace/client, readOnly: true}
            - {name: code, mountPath: /app, readOnly: true}
      volumes:
        - name: client
          secret:
            secretName: headrace-client
            items:
              - {key: ca.crt, path: ca.crt}
        - name: code
          configMap: {name: example-code}
