import { FileText } from "lucide-react";
import { isOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { hosts } from "@/data/tables";
import { nameOf, parentOf } from "@/lib/paths";
import { openFile } from "@/projects/open";
import { addSearchSource } from "@/shell/commands";
import { currentSession } from "@/shell/current";

/** The palette finds files by name where the current chat works. */
addSearchSource(async (query, signal) => {
  const chat = currentSession();
  if (!chat || !isOperator() || !hosts.useStore.getState().rows.get(chat.hostId)?.online) return [];
  const { paths } = await hub.files.findFiles(
    { hostId: chat.hostId, root: chat.folder, query, pageSize: 8 },
    { signal },
  );
  return paths
    .filter((path) => !path.endsWith("/"))
    .map((path) => ({
      ...{ title: nameOf(path), detail: parentOf(path), group: "Files", icon: FileText },
      run: () => openFile(chat, { path }),
    }));
});
