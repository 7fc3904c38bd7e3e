// Files that are dropped anywhere on the page.

export function onDrop(receive: (files: File[]) => void): void {
  addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    receive([...(event.dataTransfer?.files ?? [])]);
  });
}
