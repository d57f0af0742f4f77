package standin

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

type queueIdentity struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Namespace string    `json:"namespace"`
	Task      string    `json:"task"`
	CreatedAt time.Time `json:"createdAt"`
}

type messageCounts struct {
	Total   int `json:"total"`
	Pending int `json:"pending"`
}

type queueRow struct {
	queueIdentity

	Partitions int           `json:"partitions"`
	Messages   messageCounts `json:"messages"`
}

type partitionRow struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type page struct {
	Limit  int `json:"limit"`
	Offset int `json:"offset"`
}

type queueList struct {
	Queues     []queueRow `json:"queues"`
	Pagination page       `json:"pagination,omitzero"`
}

func (q *queue) row() queueRow {
	namespace, task, _ := strings.Cut(q.name, ".")
	row := queueRow{queueIdentity: queueIdentity{q.id, q.name, namespace, task, q.created}, Partitions: len(q.partitions)}
	for _, p := range q.partitions {
		row.Messages.Total += len(p.messages)
		row.Messages.Pending += len(p.messages) - cmp.Or(p.cursors[defaultGroup], &cursor{}).next
	}
	return row
}

func (t *tenant) rows(name string) []queueRow {
	var rows []queueRow
	for _, q := range t.queuesNamed(name) {
		rows = append(rows, q.row())
	}
	return rows
}

// listQueues ignores ?queue=, as Queen does.
func (t *tenant) listQueues(*http.Request) (int, any) {
	return http.StatusOK, queueList{Queues: t.rows("")}
}

func (t *tenant) listQueueStatus(r *http.Request) (int, any) {
	return http.StatusOK, queueList{Queues: t.rows(r.URL.Query().Get("queue")), Pagination: page{Limit: 100}}
}

func (t *tenant) describeQueue(r *http.Request) (int, any) {
	q := t.queues[r.PathValue("queue")]
	if q == nil {
		return notFound("queue")
	}
	row := q.row()
	reply := struct {
		queueIdentity

		Partitions []partitionRow `json:"partitions"`
		Totals     messageCounts  `json:"totals"`
	}{queueIdentity: row.queueIdentity, Totals: row.Messages}
	for _, p := range q.partitions {
		reply.Partitions = append(reply.Partitions, partitionRow{p.id, p.name})
	}
	return http.StatusOK, reply
}

func (t *tenant) describeQueueStatus(r *http.Request) (int, any) {
	q := t.queues[r.PathValue("queue")]
	if q == nil {
		return notFound("queue")
	}
	return http.StatusOK, struct {
		Queue queueRow `json:"queue"`
	}{q.row()}
}

type queueOptions struct {
	LeaseTime int `json:"leaseTime"`
}

func (t *tenant) configure(r *http.Request) (int, any) {
	var body struct {
		Configured bool         `json:"configured"`
		Queue      *string      `json:"queue"`
		Options    queueOptions `json:"options"`
	}
	if err := decode(r, &body); err != nil || body.Queue == nil {
		return badRequest("queue is required")
	}
	body.Configured, body.Options.LeaseTime = true, cmp.Or(body.Options.LeaseTime, 300)
	t.ensureQueue(*body.Queue).leaseTime = time.Duration(body.Options.LeaseTime) * time.Second
	return http.StatusOK, body
}

func (t *tenant) deleteQueue(r *http.Request) (int, any) {
	name := r.PathValue("queue")
	q := t.queues[name]
	delete(t.queues, name)
	maps.DeleteFunc(t.partitions, func(_ string, p *partition) bool { return p.queue == q })
	return http.StatusOK, struct {
		Deleted bool   `json:"deleted"`
		Queue   string `json:"queue"`
	}{q != nil, name}
}

type groupRow struct {
	Name      string   `json:"name"`
	Topics    []string `json:"topics"`
	QueueName string   `json:"queueName"`
	Members   int      `json:"members"`
	State     string   `json:"state"`
}

func (t *tenant) listGroups(*http.Request) (int, any) {
	var rows []groupRow
	for _, q := range t.queuesNamed("") {
		members := map[string]int{}
		for _, p := range q.partitions {
			for group := range p.cursors {
				members[group]++
			}
		}
		for _, group := range slices.Sorted(maps.Keys(members)) {
			rows = append(rows, groupRow{group, []string{q.name}, q.name, members[group], "Stable"})
		}
	}
	return http.StatusOK, rows
}

func (t *tenant) deleteGroup(r *http.Request) (int, any) {
	for _, q := range t.queuesNamed(r.PathValue("queue")) {
		for _, p := range q.partitions {
			delete(p.cursors, r.PathValue("group"))
		}
	}
	return http.StatusOK, outcome{Success: true}
}
