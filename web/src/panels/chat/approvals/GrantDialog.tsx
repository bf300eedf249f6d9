import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type Approval, ApprovalState } from "@proto/approval_pb";
import { ToolKind } from "@proto/common_pb";
import { hub } from "@/api/hub";
import { sessions, useRow } from "@/data/tables";
import { GRANT_LIFETIMES } from "@/sessions/grants";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { toast } from "@/ui/Toasts";

function hintFor(kind: ToolKind | undefined): string {
  if (kind === ToolKind.EXECUTE) return "One simple command. A last word * stands for any further arguments.";
  return "A glob on the path or, for a tool that works on no file, on its name.";
}

/** Makes grants from an approval's patterns, as the person edits them. The hub then answers whatever they cover. */
export function GrantDialog({ approval, projectId }: { approval: Approval; projectId: string }) {
  const { id: approvalId, sessionId, tool, grantPatterns } = approval;
  const taskId = useRow(sessions, sessionId)?.taskId;
  const scopes = [
    { value: "session", name: "This chat", ids: { sessionId } },
    ...(taskId ? [{ value: "task", name: "Every run of this card", ids: { taskId } }] : []),
    { value: "project", name: "Every chat of this project", ids: { projectId } },
  ];
  async function grant(form: FormData) {
    const lifetime = Number(textOf(form, "lifetime"));
    const terms = {
      ...scopes.find(({ value }) => value === form.get("scope"))?.ids,
      toolKind: tool?.kind,
      expireTime: lifetime ? timestampFromMs(Date.now() + lifetime) : undefined,
    };
    for (const pattern of form.getAll("pattern")) {
      await hub.grants.createGrant({ grant: { ...terms, pattern: String(pattern).trim() } });
    }
    const now = await hub.approvals.getApproval({ approvalId });
    if (now.approval?.state === ApprovalState.OPEN)
      toast("The grant is made, but does not cover this request, which still waits for you.");
  }
  return (
    <FormDialog
      title="Always allow"
      description="What matches runs without asking. Settings lists every grant, and can revoke it."
      action="Grant"
      onSubmit={grant}
    >
      {grantPatterns.map((pattern, index) => (
        <Field
          key={pattern}
          label={grantPatterns.length > 1 ? `Pattern ${index + 1}` : "Pattern"}
          hint={index === grantPatterns.length - 1 && hintFor(tool?.kind)}
        >
          <Input className="mono" name="pattern" defaultValue={pattern} required />
        </Field>
      ))}
      <FieldRow>
        <Field label="Where">
          <Select name="scope" choices={scopes} />
        </Field>
        <Field label="For how long">
          <Select name="lifetime" choices={GRANT_LIFETIMES} />
        </Field>
      </FieldRow>
    </FormDialog>
  );
}
