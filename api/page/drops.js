// Files and folders dropped anywhere on the page.

/** Calls `receive` with a list of {name, file}; a file in a folder is named by its path. */
export function onDroppedFiles(isWelcome, receive) {
  const hint = (shown) => document.body.classList.toggle("dropping", shown);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    if (isWelcome()) hint(true);
    else event.dataTransfer.dropEffect = "none";
  });
  addEventListener("dragleave", (event) => event.relatedTarget || hint(false));
  addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    hint(false);
    if (!isWelcome()) return;
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
    receive(await filesOf(entries.filter(Boolean)));
  });
}

async function filesOf(entries) {
  const read = async (entry) =>
    entry.isDirectory
      ? filesOf(await childrenOf(entry))
      : {
          name: entry.fullPath.slice(1),
          file: await new Promise((...ends) => entry.file(...ends)),
        };
  return (await Promise.all(entries.map(read))).flat();
}

async function childrenOf(folder) {
  const reader = folder.createReader();
  const children = [];
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    children.push(...batch);
  }
  return children.filter((child) => !child.name.startsWith("."));
}
