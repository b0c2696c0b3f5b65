// The filter's form works without this script, which adds suggestions and ways to close it.

/** @param {HTMLDetailsElement} filter */
async function suggest(filter) {
  const reply = await fetch(filter.dataset.suggestions ?? "");
  /** @type {Record<string, string[]>} */
  const names = await reply.json();
  for (const list of filter.querySelectorAll("datalist")) {
    const key = list.id.replace(/s$/, "");
    list.replaceChildren(...(names[key] ?? []).map((name) => new Option("", name)));
  }
}

/**
 * A period starts in one way, so typing one empties the other.
 * @param {HTMLDetailsElement} filter
 * @param {string} typed
 * @param {string} emptied
 */
function exclude(filter, typed, emptied) {
  filter.querySelector(typed)?.addEventListener("input", () => {
    for (const field of filter.querySelectorAll("input")) {
      if (field.matches(emptied)) field.value = "";
    }
  });
}

/** @param {HTMLDetailsElement} filter */
function enhance(filter) {
  let asked = false;
  const ask = () => {
    if (!filter.open || asked) return;
    asked = true;
    // After a failure, the next opening tries again.
    suggest(filter).catch(() => (asked = false));
  };
  filter.addEventListener("toggle", ask);
  ask();

  exclude(filter, "[name=from]", "[name=since]");
  exclude(filter, "[name=since]", "[name=from], [name=to]");

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !filter.open) return;
    filter.open = false;
    filter.querySelector("summary")?.focus();
  });
  document.addEventListener("click", (event) => {
    if (!event.composedPath().includes(filter)) filter.open = false;
  });
}

const filter = document.querySelector("details.filter");
if (filter instanceof HTMLDetailsElement) enhance(filter);
