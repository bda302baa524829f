package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// manifests holds the objects of the kustomization.
type manifests []runtime.Object

// buildManifests decodes strictly, as the API server does: an unknown or repeated field is an error.
func buildManifests(t *testing.T) (objects manifests) {
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), "../../deploy/kubernetes")
	require.NoError(t, err)
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, policyv1.AddToScheme, networkingv1.AddToScheme)
	require.NoError(t, builder.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for _, resource := range resources.Resources() {
		text, err := resource.AsYAML()
		require.NoError(t, err)
		object, _, err := decoder.Decode(text, nil, nil)
		require.NoError(t, err, resource.CurId().String())
		objects = append(objects, object)
	}
	return objects
}

// getObject returns the object of type T with name, or fails the test.
func getObject[T metav1.Object](t *testing.T, objects manifests, name string) (found T) {
	t.Helper()
	for _, object := range objects {
		if typed, ok := object.(T); ok && typed.GetName() == name {
			return typed
		}
	}
	t.Fatalf("there is no %T named %q", found, name)
	return found
}

func requireSelects(t *testing.T, selector *metav1.LabelSelector, pod corev1.PodTemplateSpec) {
	t.Helper()
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	require.NoError(t, err)
	require.True(t, !parsed.Empty() && parsed.Matches(labels.Set(pod.Labels)), "%v must select %v", parsed, pod.Labels)
}

func requireHasPort(t *testing.T, container corev1.Container, port intstr.IntOrString) {
	t.Helper()
	index := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.StrVal })
	require.GreaterOrEqual(t, index, 0, "%s has no port %q", container.Name, port.StrVal)
	require.Regexp(t, fmt.Sprintf(`listen\S*:%d\b`, container.Ports[index].ContainerPort), strings.Join(container.Args, " "))
}

func TestManifests_ReferencesResolve(t *testing.T) {
	objects := buildManifests(t)
	agent, console := getObject[*appsv1.Deployment](t, objects, "shardcron-agent"), getObject[*appsv1.Deployment](t, objects, "shardcron-console")
	etcd := getObject[*appsv1.StatefulSet](t, objects, "shardcron-etcd")
	pods := map[string]corev1.PodTemplateSpec{agent.Name: agent.Spec.Template, console.Name: console.Spec.Template, etcd.Name: etcd.Spec.Template}
	requireSelects(t, agent.Spec.Selector, agent.Spec.Template)
	requireSelects(t, console.Spec.Selector, console.Spec.Template)
	requireSelects(t, etcd.Spec.Selector, etcd.Spec.Template)
	for name, pod := range pods {
		container := pod.Spec.Containers[0]
		require.Contains(t, container.Image, ":", "the image needs a tag")
		require.True(t, *pod.Spec.SecurityContext.RunAsNonRoot, name)
		require.False(t, *pod.Spec.EnableServiceLinks, "a Service's variables would start with SHARDCRON_")
		requireHasPort(t, container, container.LivenessProbe.HTTPGet.Port)
		requireHasPort(t, container, container.ReadinessProbe.HTTPGet.Port)
		for _, source := range container.EnvFrom {
			if source.ConfigMapRef != nil {
				getObject[*corev1.ConfigMap](t, objects, source.ConfigMapRef.Name)
			}
		}
	}
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Service:
			requireSelects(t, &metav1.LabelSelector{MatchLabels: object.Spec.Selector}, pods[object.Name])
			for _, port := range object.Spec.Ports {
				requireHasPort(t, pods[object.Name].Spec.Containers[0], port.TargetPort)
			}
		case *policyv1.PodDisruptionBudget:
			requireSelects(t, object.Spec.Selector, pods[object.Name])
		case *networkingv1.NetworkPolicy:
			requireSelects(t, &object.Spec.PodSelector, pods[object.Name])
			requireSelects(t, object.Spec.Ingress[0].From[0].PodSelector, agent.Spec.Template)
			requireSelects(t, object.Spec.Ingress[0].From[0].PodSelector, console.Spec.Template)
		}
	}
}

func TestManifests_AgentHasItsJobsAndTimeToDrain(t *testing.T) {
	objects := buildManifests(t)
	pod := getObject[*appsv1.Deployment](t, objects, "shardcron-agent").Spec.Template.Spec
	container := pod.Containers[0]
	require.Contains(t, getObject[*corev1.ConfigMap](t, objects, pod.Volumes[0].ConfigMap.Name).Data, "jobs.yaml")
	require.Equal(t, pod.Volumes[0].Name, container.VolumeMounts[0].Name)
	require.Contains(t, container.Args, "--file="+container.VolumeMounts[0].MountPath+"/jobs.yaml")
	_, value, _ := strings.Cut(strings.Join(container.Args, " "), "--drain-timeout=")
	drainTimeout, err := time.ParseDuration(strings.Fields(value)[0])
	require.NoError(t, err)
	const historyCloseTimeout = 10 * time.Second
	require.Greater(t, time.Duration(*pod.TerminationGracePeriodSeconds)*time.Second, drainTimeout+historyCloseTimeout)
}

func TestManifests_NameEveryEtcdMember(t *testing.T) {
	objects := buildManifests(t)
	etcd := getObject[*appsv1.StatefulSet](t, objects, "shardcron-etcd")
	var endpoints, peers []string
	for i := range *etcd.Spec.Replicas {
		pod := fmt.Sprintf("%s-%d", etcd.Name, i)
		endpoints = append(endpoints, pod+"."+etcd.Spec.ServiceName+":2379")
		peers = append(peers, pod+"=http://"+pod+"."+etcd.Spec.ServiceName+":2380")
	}
	require.Contains(t, etcd.Spec.Template.Spec.Containers[0].Args, "--initial-cluster="+strings.Join(peers, ","))
	configMapName := getObject[*appsv1.Deployment](t, objects, "shardcron-agent").Spec.Template.Spec.Containers[0].EnvFrom[0].ConfigMapRef.Name
	require.Equal(t, strings.Join(endpoints, ","), getObject[*corev1.ConfigMap](t, objects, configMapName).Data["SHARDCRON_ENDPOINTS"])
	require.True(t, getObject[*corev1.Service](t, objects, etcd.Spec.ServiceName).Spec.PublishNotReadyAddresses)
	require.Equal(t, 1, getObject[*policyv1.PodDisruptionBudget](t, objects, etcd.Name).Spec.MaxUnavailable.IntValue())
}
