package standin

import "net/http"

type messageList struct {
	Messages []message `json:"messages"`
	Total    int       `json:"total"`
}

func (t *tenant) messages(r *http.Request, onlyDead bool) messageList {
	var list messageList
	for _, q := range t.queuesNamed(r.URL.Query().Get("queue")) {
		for _, p := range q.partitions {
			for offset, m := range p.messages {
				if !onlyDead || p.deadLetters[offset] {
					list.Messages = append(list.Messages, m)
				}
			}
		}
	}
	list.Total = len(list.Messages)
	return list
}

func (t *tenant) listMessages(r *http.Request) (int, any) { return http.StatusOK, t.messages(r, false) }

func (t *tenant) listDeadLetters(r *http.Request) (int, any) {
	return http.StatusOK, t.messages(r, true)
}

func (t *tenant) getMessage(r *http.Request) (int, any) {
	p, offset, err := t.locate(r.PathValue("partition"), r.PathValue("transaction"))
	if err != nil {
		return notFound("message")
	}
	return http.StatusOK, p.messages[offset]
}

func (t *tenant) takeDeadLetter(r *http.Request) (message, bool) {
	p, offset, err := t.locate(r.PathValue("partition"), r.PathValue("transaction"))
	if err != nil || !p.deadLetters[offset] {
		return message{}, false
	}
	delete(p.deadLetters, offset)
	return p.messages[offset], true
}

func (t *tenant) deleteDeadLetter(r *http.Request) (int, any) {
	if _, ok := t.takeDeadLetter(r); !ok {
		return notFound("dead letter")
	}
	return http.StatusOK, outcome{Success: true}
}

func (t *tenant) retryDeadLetter(r *http.Request) (int, any) {
	m, ok := t.takeDeadLetter(r)
	if !ok {
		return notFound("dead letter")
	}
	return http.StatusOK, struct {
		Success    bool       `json:"success"`
		Queue      string     `json:"queue"`
		Partition  string     `json:"partition"`
		ReplayedAs pushResult `json:"replayedAs"`
		Removed    bool       `json:"dlqRowRemoved"`
	}{true, m.Queue, m.Partition, t.store(0, item{Queue: &m.Queue, Partition: &m.Partition, Payload: m.Data}), true}
}
