// Keeps the live page current. The server renders the rows, and so escapes them.

const live = document.getElementById("live");
const fault = document.getElementById("live-fault");

async function refresh() {
  if (!live || !fault) return;
  try {
    if (!document.hidden) {
      const reply = await fetch(new URL("./live-rows", location.origin + location.pathname));
      if (!reply.ok) throw new Error(reply.statusText);
      const scrolled = live.querySelector(".table")?.scrollLeft ?? 0;
      live.innerHTML = await reply.text();
      live.querySelector(".table")?.scrollTo(scrolled, 0);
      fault.hidden = true;
    }
  } catch {
    fault.hidden = false;
  }
  setTimeout(refresh, 1000);
}

setTimeout(refresh, 1000);
