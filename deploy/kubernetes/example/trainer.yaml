# The trainers are on their nodes' networks, so trainer-N.trainer names rank N and its daemon too.
apiVersion: v1
kind: Service
metadata:
  name: trainer
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: trainer
---
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trainer
    spec:
      subdomain: trainer
      restartPolicy: Never
      nodeSelector:
        headrace/daemon: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        # The daemon's --group. Without it, batches come over gRPC.
        supplementalGroups: [7411]
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: trainer
          image: training
          command: [python, /app/train.py]
          args: ["--rendezvous=tcp://trainer-0.trainer:29500"]
          # Claiming the port also keeps the two pods on different nodes.
          ports:
            - {name: rendezvous, containerPort: 29500, hostPort: 29500}
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
            - name: RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - {name: LOCAL_RANK, value: "0"}
            - {name: WORLD_SIZE, value: "2"}
            # PyTorch looks for a user's name, which this id may not have in the image.
            - {name: USER, value: trainer}
            # The nodes' network interface.
            - {name: GLOO_SOCKET_IFNAME, value: eth0}
            - {name: HEADRACE_ADDRESS, value: "$(NODE_IP):7411"}
            - {name: HEADRACE_SERVER_NAME, value: headraced}
            - {name: HEADRACE_CA, value: /etc/headrace/client/ca.crt}
            - name: HEADRACE_TOKEN
              valueFrom:
                secretKeyRef: {name: headrace-client, key: token}
          # On CUDA, add twice the channel's capacity_bytes: pinning charges the arena to this pod.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: sockets, mountPath: /run/headrace, readOnly: true}
            - {name: client, mountPath: /etc/headrace/client, readOnly: true}
            - {name: code, mountPath: /app, readOnly: true}
      volumes:
        # The folder and not the socket, which is made anew when the daemon restarts.
        - name: sockets
          hostPath: {path: /run/headrace, type: Directory}
        - name: client
          secret:
            secretName: headrace-client
            items:
              - {key: ca.crt, path: ca.crt}
        - name: code
          configMap: {name: example-code}
