import type { Host } from "@proto/host_pb";
import type { Worktree } from "@proto/task_worktree_pb";
import { FolderGit2, RefreshCw, Trash2 } from "lucide-react";
import { useEffect } from "react";
import { allPages } from "@/api/reading";
import { useBoard } from "@/board/api";
import { CardTitle } from "@/board/CardFace";
import { useRequest } from "@/data/useRequest";
import { byteSize, shortPath } from "@/lib/format";
import { usePanel } from "@/shell/panel";
import { IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { ErrorText, Loading } from "@/ui/Status";
import { worktrees } from "@/work/api";

export function Worktrees({ host }: { host: Host }) {
  const { id: hostId, name, online, homeFolder: home } = host;
  const { value, error, loading, reload } = useRequest(online ? hostId : null, (signal) =>
    allPages((page) => worktrees.listWorktrees({ hostId, ...page }, { signal })),
  );
  const board = useBoard();
  const { visible } = usePanel();
  useEffect(() => void (visible && !loading && reload()), [board, visible]);
  const trees = value?.flatMap((page) => page.worktrees);

  function remove({ taskId, keeps, path }: Worktree) {
    showDialog(
      <FormDialog
        title={keeps ? "Move the worktree to the trash?" : "Remove the worktree?"}
        description={`${path} ${keeps ? `has ${keeps}` : "is clean and merged"}. Its branch stays.`}
        action={keeps ? "Move to the trash" : "Remove"}
        danger
        onSubmit={() => worktrees.removeWorktree({ hostId, taskId, trash: !!keeps }).then(reload)}
      />,
    );
  }
  return (
    <Section
      title={`Worktrees on ${name}`}
      description="One goes by itself only when it is clean and merged."
      actions={online && <IconButton icon={RefreshCw} label="Measure them again" onClick={reload} />}
    >
      <ErrorText>{error}</ErrorText>
      {loading && <Loading what="the worktrees" />}
      {!trees?.length && !loading && !error && <p className="muted">{online ? "It has none." : "It is offline."}</p>}
      {!!trees?.length && (
        <List label={`Worktrees on ${name}`}>
          {trees.map((tree) => (
            <ListRow
              key={tree.taskId}
              icon={<FolderGit2 />}
              title={<CardTitle taskId={tree.taskId} />}
              detail={
                <span title={tree.path}>
                  {byteSize(Number(tree.size))} · {shortPath(tree.root, { home })} ·{" "}
                  {tree.keeps ? `has ${tree.keeps}` : "holds no work"}
                </span>
              }
              actions={<IconButton icon={Trash2} label="Remove the worktree" onClick={() => remove(tree)} />}
            />
          ))}
        </List>
      )}
    </Section>
  );
}
