// Every page works without this file. It adds the live tail and a few keys.
"use strict";

const pollMillis = 2000;
const maxRows = 500;

function setUpTail(button, log, status) {
  let run = null;

  async function poll(mine) {
    const reply = await fetch(new URL(log.dataset.tail, location.origin));
    if (!reply.ok) throw new Error(`status ${reply.status}`);
    const news = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("log");
    if (run !== mine) return;
    log.dataset.tail = news.dataset.tail;
    status.textContent = "more" in news.dataset ? "Too busy to show every decision: narrow the search." : "";
    for (const row of news.rows) row.classList.add("fresh");
    if (news.rows.length > 0) document.getElementById("none")?.remove();
    log.prepend(...news.rows);
    while (log.rows.length > maxRows) log.deleteRow(-1);
  }

  // Each poll is a record in the audit log, so a hidden tab makes none.
  async function follow(mine) {
    while (run === mine) {
      if (!document.hidden) {
        await poll(mine).catch((error) => (status.textContent = `No news from the server (${error.message}). Trying again.`));
      }
      await new Promise((resolve) => setTimeout(resolve, pollMillis));
    }
  }

  button.hidden = false;
  button.addEventListener("click", () => {
    run = run ? null : {};
    button.setAttribute("aria-pressed", run !== null);
    status.textContent = "";
    if (run) follow(run);
  });
}

function stepThroughRows(by) {
  const links = [...document.querySelectorAll("tbody tr > :first-child a")];
  links[links.indexOf(document.activeElement) + by]?.focus();
}

const keys = {
  "/": () => document.querySelector("main .filters input")?.focus(),
  j: () => stepThroughRows(1),
  k: () => stepThroughRows(-1),
};

document.addEventListener("keydown", (event) => {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "Enter" && modified && event.target.closest("#playground")) {
    document.getElementById("try").click();
  } else if (!modified && Object.hasOwn(keys, event.key) && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    keys[event.key]();
  }
});

// A search's address holds only the fields that were filled in, so that it is fit to share.
for (const form of document.querySelectorAll("form:not([method])")) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
  });
}

const tail = document.getElementById("tail");
if (tail) setUpTail(tail, document.getElementById("log"), document.getElementById("tail-status"));
if (location.hash === "#marked") document.querySelector(".marked")?.scrollIntoView({ block: "center" });
