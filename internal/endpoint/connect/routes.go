package connect

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/service/connect"
	"caudal/internal/service/connect/api"
)

const one = "/connectors/{name}"

var routes = map[string]handler{
	"GET ":             about,
	"GET /connectors":  list,
	"POST /connectors": create,

	"GET " + one:             show(func(c connect.Report) any { return c.Info }),
	"GET " + one + "/config": show(func(c connect.Report) any { return c.Info.Config }),
	"GET " + one + "/status": show(func(c connect.Report) any { return c.Status }),
	"GET " + one + "/topics": show(func(c connect.Report) any { return map[string]api.Topics{c.Info.Name: {Topics: c.Topics}} }),
	"GET " + one + "/tasks":  show(taskConfigs),

	"PUT " + one + "/config":       put,
	"PATCH " + one + "/config":     patch,
	"PUT " + one + "/pause":        setState(api.Paused, http.StatusAccepted),
	"PUT " + one + "/resume":       setState(api.Running, http.StatusAccepted),
	"PUT " + one + "/stop":         setState(api.Stopped, http.StatusNoContent),
	"POST " + one + "/restart":     restart,
	"PUT " + one + "/topics/reset": resetTopics,
	"DELETE " + one:                remove,

	"GET " + one + "/tasks/{task}/status":   taskStatus,
	"POST " + one + "/tasks/{task}/restart": restartTask,

	"GET " + one + "/offsets":    offsets,
	"PATCH " + one + "/offsets":  alterOffsets,
	"DELETE " + one + "/offsets": resetOffsets,

	"GET /connector-plugins":                         plugins,
	"GET /connector-plugins/{class}/config":          definitions,
	"PUT /connector-plugins/{class}/config/validate": validate,
}

// apiVersion is the release of Apache Kafka whose routes these are. Clients compare it to learn what they may call.
const apiVersion = "4.0.0"

func about(r request) (int, any, error) {
	return http.StatusOK, api.Server{Version: apiVersion, Commit: r.Version, ClusterID: r.Gate.Broker.ClusterID()}, nil
}

func list(r request) (int, any, error) {
	all, err := r.connectors.List(r.Context())
	names, expanded, expand := []string{}, map[string]api.Expanded{}, r.URL.Query()["expand"]
	for _, c := range all {
		var e api.Expanded
		if slices.Contains(expand, "status") {
			e.Status = &c.Status
		}
		if slices.Contains(expand, "info") {
			e.Info = &c.Info
		}
		names, expanded[c.Info.Name] = append(names, c.Info.Name), e
	}
	if expand == nil {
		return http.StatusOK, names, err
	}
	return http.StatusOK, expanded, err
}

func show(part func(connect.Report) any) handler {
	return func(r request) (int, any, error) {
		c, err := r.connectors.Get(r.Context(), r.name())
		return http.StatusOK, part(c), err
	}
}

func taskConfigs(c connect.Report) any {
	tasks := []api.TaskInfo{}
	for _, id := range c.Info.Tasks {
		tasks = append(tasks, api.TaskInfo{ID: id, Config: c.Info.Config})
	}
	return tasks
}

func create(r request) (int, any, error) {
	var body api.Create
	if err := r.decode(&body); err != nil {
		return 0, nil, err
	}
	info, err := r.connectors.Create(r.Context(), body.Name, body.Config, body.InitialState)
	if err != nil {
		return 0, nil, err
	}
	return r.created(info)
}

func (r request) created(info api.Info) (int, any, error) {
	r.header.Set("Location", api.Prefix+"/connectors/"+url.PathEscape(info.Name))
	return http.StatusCreated, info, nil
}

func put(r request) (int, any, error) {
	var config api.Config
	if err := r.decode(&config); err != nil {
		return 0, nil, err
	}
	info, created, err := r.connectors.Put(r.Context(), r.name(), config)
	if created {
		return r.created(info)
	}
	return http.StatusOK, info, err
}

func patch(r request) (int, any, error) {
	var config api.Config
	if err := r.decode(&config); err != nil {
		return 0, nil, err
	}
	info, err := r.connectors.Patch(r.Context(), r.name(), config)
	return http.StatusOK, info, err
}

func setState(target api.State, status int) handler {
	return func(r request) (int, any, error) {
		return status, nil, r.connectors.SetState(r.Context(), r.name(), target)
	}
}

func remove(r request) (int, any, error) {
	return http.StatusNoContent, nil, r.connectors.Delete(r.Context(), r.name())
}

func resetTopics(r request) (int, any, error) {
	return http.StatusAccepted, nil, r.connectors.ResetTopics(r.Context(), r.name())
}

// restart always includes the tasks, since a connector here is nothing but those.
func restart(r request) (int, any, error) {
	flag := func(name string) bool { return strings.EqualFold(r.URL.Query().Get(name), "true") }
	status, err := r.connectors.Restart(r.Context(), r.name(), flag("onlyFailed"))
	if flag("onlyFailed") || flag("includeTasks") {
		return http.StatusAccepted, status, err
	}
	return http.StatusNoContent, nil, err
}

// task is -1 for what is no number.
func (r request) task() int {
	task, err := strconv.Atoi(r.PathValue("task"))
	if err != nil {
		return -1
	}
	return task
}

func taskStatus(r request) (int, any, error) {
	c, err := r.connectors.Get(r.Context(), r.name())
	if err != nil {
		return 0, nil, err
	}
	for _, task := range c.Status.Tasks {
		if task.ID == r.task() {
			return http.StatusOK, task, nil
		}
	}
	return 0, nil, fmt.Errorf("%w: no status for task %s-%.20s", cluster.ErrMissing, c.Info.Name, r.PathValue("task"))
}

func restartTask(r request) (int, any, error) {
	return http.StatusNoContent, nil, r.connectors.RestartTask(r.Context(), r.name(), r.task())
}

func offsets(r request) (int, any, error) {
	positions, err := r.connectors.Offsets(r.Context(), r.name())
	return http.StatusOK, api.Offsets{Offsets: positions}, err
}

func alterOffsets(r request) (int, any, error) {
	var body api.Offsets
	if err := r.decode(&body); err != nil {
		return 0, nil, err
	}
	err := r.connectors.AlterOffsets(r.Context(), r.name(), body.Offsets)
	return http.StatusOK, api.Message{Message: "The offsets for this connector have been altered successfully"}, err
}

func resetOffsets(r request) (int, any, error) {
	err := r.connectors.ResetOffsets(r.Context(), r.name())
	return http.StatusOK, api.Message{Message: "The offsets for this connector have been reset successfully"}, err
}

func plugins(r request) (int, any, error) {
	all, err := r.connectors.Plugins()
	for i := range all {
		all[i].Version = r.Version
	}
	return http.StatusOK, all, err
}

func definitions(r request) (int, any, error) {
	all, err := r.connectors.Definitions(r.PathValue("class"))
	return http.StatusOK, all, err
}

func validate(r request) (int, any, error) {
	var config api.Config
	if err := r.decode(&config); err != nil {
		return 0, nil, err
	}
	verdict, err := r.connectors.Validate(r.Context(), r.PathValue("class"), config)
	return http.StatusOK, verdict, err
}
