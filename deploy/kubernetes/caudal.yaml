# Three nodes, for clients inside the Kubernetes cluster. Push the Dockerfile's image, name it below, and then:
#   kubectl create secret generic caudal --from-literal=cluster="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes/caudal.yaml
apiVersion: v1
kind: Service
metadata:
  name: caudal-nodes
spec:
  clusterIP: None
  # The founders must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: { app: caudal }
  ports:
    - { name: cluster, port: 9094 }
---
apiVersion: v1
kind: Service
metadata:
  name: caudal
spec:
  selector: { app: caudal }
  ports:
    - { name: kafka, port: 9093 }
    - { name: amqp, port: 5671 }
    - { name: https, port: 8443 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: caudal
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: caudal }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: caudal
spec:
  serviceName: caudal-nodes
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: caudal }
  template:
    metadata:
      labels: { app: caudal }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app: caudal }
      containers:
        - name: caudal
          image: caudal
          args:
            - serve
            - --single-endpoint=caudal.$(NAMESPACE).svc
            - --advertise=cluster=$(POD).caudal-nodes.$(NAMESPACE).svc:9094
            - --peers=caudal-0.caudal-nodes.$(NAMESPACE).svc:9094,caudal-1.caudal-nodes.$(NAMESPACE).svc:9094,caudal-2.caudal-nodes.$(NAMESPACE).svc:9094
            - --cluster-secret-file=/run/secrets/caudal/cluster
            - --health-port=5300
          env:
            - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            # Below the volume's root, which holds lost+found and which the group may list.
            - { name: CAUDAL_DATA_DIR, value: /var/lib/caudal/node }
          # Founders open no port until all have answered, and a restart would not hurry that.
          startupProbe:
            httpGet: { path: /health, port: 5300 }
            periodSeconds: 2
            failureThreshold: 1800
          readinessProbe:
            httpGet: { path: /ready, port: 5300 }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /health, port: 5300 }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/caudal }
            - { name: scratch, mountPath: /tmp }
            - { name: secret, mountPath: /run/secrets/caudal, readOnly: true }
      volumes:
        - { name: scratch, emptyDir: {} }
        - { name: secret, secret: { secretName: caudal } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
