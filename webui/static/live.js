// Keeps the live page current, and says so when it is not. The server renders the rows, and so escapes them.

/**
 * Changes only the text that differs, so that a selection in the rest stays.
 * @param {CharacterData} shown
 * @param {string} text
 */
function retype(shown, text) {
  let same = 0;
  while (same < text.length && shown.data[same] === text[same]) same++;
  if (shown.data !== text) shown.replaceData(same, shown.length - same, text.slice(same));
}

/** @param {Node} node */
const identity = (node) => node.nodeName + (node instanceof HTMLElement ? (node.dataset.key ?? "") : "");

/**
 * Gives shown the children of fresh. It keeps those that are in both, and with them the focus and the selection.
 * @param {Element} shown
 * @param {Element} fresh
 */
function patch(shown, fresh) {
  const wanted = new Set([...fresh.childNodes].map(identity));
  for (const child of [...shown.childNodes]) if (!wanted.has(identity(child))) child.remove();
  const children = [...fresh.childNodes];
  children.forEach((child, i) => {
    const old = shown.childNodes[i];
    if (!old || identity(old) !== identity(child)) {
      shown.insertBefore(child, old ?? null);
    } else if (old instanceof CharacterData) {
      retype(old, child.textContent ?? "");
    } else if (old instanceof Element && child instanceof Element) {
      for (const { name, value } of child.attributes) {
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      patch(old, child);
    }
  });
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
}

/** @param {number} status */
function refusal(status) {
  if (status === 401) return "tacho no longer accepts this browser's token (401). Reload the page to sign in again.";
  return `tacho answers with status ${status}. Still trying.`;
}

/**
 * @param {HTMLElement} live
 * @param {HTMLElement} fault
 */
function follow(live, fault) {
  // A reply is no newer than its request. Dates, unlike timers, go on while the machine sleeps.
  let asOf = new Date(performance.timeOrigin);
  let asking = new AbortController();
  let timer = 0;

  /** @param {string} why */
  function outOfDate(why) {
    // This time is the browser's, unlike the page's others, so it names its zone.
    const when = asOf.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
    const text = `Not live. ${why} What is below is from ${when}.`;
    // A screen reader would announce it again each time.
    if (fault.textContent !== text) fault.textContent = text;
    fault.hidden = false;
    live.classList.add("stale");
  }

  /** @param {AbortSignal} signal */
  async function ask(signal) {
    const sent = new Date();
    const patience = Number(live.dataset.patienceMs);
    const overdue = sent.getTime() - asOf.getTime() > patience + Number(live.dataset.everyMs);
    if (overdue && fault.hidden) outOfDate("Updating.");
    // The page's own address may hold a password, which fetch refuses.
    const source = new URL(live.dataset.source ?? "", location.origin + location.pathname);
    const reply = await fetch(source, { signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) });
    if (!reply.ok) return outOfDate(refusal(reply.status));
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    const rows = fresh.getElementById("live");
    // A sign-in page in front of tacho also answers 200.
    if (!rows || Date.now() - sent.getTime() > patience) throw new Error("not the rows of now");
    patch(live, rows);
    const [health, freshHealth] = [document, fresh].map((page) => page.getElementById("health"));
    if (health && freshHealth) patch(health, freshHealth);
    asOf = sent;
    fault.hidden = true;
    live.classList.remove("stale");
  }

  async function refresh() {
    const { signal } = asking;
    await ask(signal).catch(() => signal.aborted || outOfDate("tacho does not answer. Still trying."));
    if (!signal.aborted) timer = setTimeout(refresh, Number(live.dataset.everyMs));
  }

  // This also runs when the page is left for another, and when the back button restores it.
  function restart() {
    asking.abort();
    asking = new AbortController();
    clearTimeout(timer);
    outOfDate("Updating.");
    if (!document.hidden) refresh();
  }

  document.addEventListener("visibilitychange", restart);
  if (document.hidden) restart();
  else refresh();
}

const live = document.getElementById("live");
const fault = document.getElementById("live-fault");
if (live && fault) follow(live, fault);
