import { type Forge, ForgeKind, type ForgeLogin } from "@proto/forge_pb";
import { GitPullRequest, Pencil, Plus, RefreshCw, Trash2 } from "lucide-react";
import { allPages } from "@/api/reading";
import { hosts, projects, useTable } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { forges, tickets } from "@/forges/api";
import { HostField, useHost } from "@/harnesses/choosing";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { ErrorText, Loading } from "@/ui/Status";

const KINDS = [
  { value: `${ForgeKind.GITHUB}`, name: "GitHub Enterprise" },
  { value: `${ForgeKind.GITLAB}`, name: "GitLab" },
  { value: `${ForgeKind.GITEA}`, name: "Gitea or Forgejo" },
];

export function Forges() {
  const [host, setHostId] = useHost();
  const hostId = host?.id ?? "";
  const checkouts = useTable(projects).rows.flatMap((project) => project.checkouts);
  const roots = checkouts.flatMap((at) => (at.hostId === hostId ? [at.path] : []));
  const named = useRequest("forges", async (signal) =>
    (await allPages((page) => forges.listForges(page, { signal }))).flatMap((page) => page.forges),
  );
  const answer = useRequest(host?.online ? JSON.stringify([hostId, roots]) : null, (signal) =>
    tickets.getForgeLogins({ hostId, roots }, { signal }),
  );
  const logins = answer.value?.logins;
  const isNamed = (forge: Forge) => named.value?.some(({ url }) => url === forge.url);
  const signedIn = logins?.flatMap(({ forge }) => (forge && !isNamed(forge) ? [forge] : [])) ?? [];

  function reload() {
    named.reload();
    answer.reload();
  }
  const edit = (forge?: Forge) => showDialog(<ForgeDialog forge={forge} onSaved={reload} />);
  const remove = ({ url, name }: Forge) =>
    showDialog(
      <FormDialog
        title={`Remove ${name}?`}
        description="Its pull requests can no longer be followed, unless gh or glab is signed in to it."
        action="Remove"
        danger
        onSubmit={() => forges.removeForge({ url }).then(reload)}
      />,
    );
  return (
    <Section
      title="Forges"
      description="Each host uses its own login: that of gh, glab or git, or a variable. Truss stores none."
      actions={
        <>
          <Button icon={Plus} onClick={() => edit()}>
            Add a forge
          </Button>
          <Button icon={RefreshCw} disabled={!host?.online} onClick={reload}>
            Check logins
          </Button>
        </>
      }
    >
      {useTable(hosts).rows.length > 1 && <HostField value={host} onChange={setHostId} />}
      {host && !host.online && <p className="small muted">{host.name} is offline, so its logins are not known.</p>}
      <ErrorText>{answer.error}</ErrorText>
      {named.value ? (
        <List label="Forges">
          {[...named.value, ...signedIn].map((forge) => (
            <ListRow
              key={forge.url}
              icon={<GitPullRequest />}
              title={forge.name}
              detail={
                <>
                  {forge.url}
                  {logins && <Login login={logins.find((each) => each.forge?.url === forge.url)} />}
                </>
              }
              actions={
                <>
                  <IconButton icon={Pencil} label={`Edit ${forge.name}`} onClick={() => edit(forge)} />
                  {isNamed(forge) && !forge.builtIn && (
                    <IconButton icon={Trash2} label={`Remove ${forge.name}`} onClick={() => remove(forge)} />
                  )}
                </>
              }
            />
          ))}
        </List>
      ) : (
        <Loading what="forges" error={named.error} />
      )}
    </Section>
  );
}

function Login({ login }: { login?: ForgeLogin }) {
  if (login?.problem) return <p className="orange">{login.problem}</p>;
  return login ? ` · signed in as ${login.user}, from ${login.source}` : " · not signed in";
}

function ForgeDialog({ forge, onSaved }: { forge?: Forge; onSaved: () => void }) {
  async function save(form: FormData) {
    const given = { url: textOf(form, "url"), kind: Number(form.get("kind")), tokenEnv: textOf(form, "variable") };
    await forges.addForge({ forge: given });
    onSaved();
  }
  return (
    <FormDialog title={forge ? `Edit ${forge.name}` : "Add a forge"} action={forge ? "Save" : "Add"} onSubmit={save}>
      <FieldRow>
        <Field label="Address" hint="The top of its web pages">
          <Input
            name="url"
            inputMode="url"
            autoCapitalize="off"
            placeholder="https://git.example.com"
            defaultValue={forge?.url}
            readOnly={!!forge}
            required
          />
        </Field>
        {!forge?.builtIn && (
          <Field label="Kind">
            <Select name="kind" choices={KINDS} defaultValue={forge?.kind} />
          </Field>
        )}
      </FieldRow>
      <Field
        label="Token variable"
        hint="Its name, not the token. Set it where each node starts. Empty takes the host's own login."
      >
        <Input name="variable" className="mono" autoCapitalize="off" defaultValue={forge?.tokenEnv} />
      </Field>
    </FormDialog>
  );
}
