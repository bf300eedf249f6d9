import type { Occasion } from "@proto/feed_pb";
import { NotificationService, type Target } from "@proto/notification_pb";
import { Bell, Plus, Trash2 } from "lucide-react";
import { clientOf } from "@/api/hub";
import { allPages } from "@/api/reading";
import { useRequest } from "@/data/useRequest";
import { OCCASIONS } from "@/inbox/api";
import { useAlerts } from "@/inbox/state";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, Input, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { ErrorText } from "@/ui/Status";
import { reportFailure, toast } from "@/ui/Toasts";
import { useMutation } from "@/ui/useMutation";

const notifications = clientOf(NotificationService);

async function requirePermission(): Promise<void> {
  if (!isSecureContext) throw new Error("A browser shows notifications only over HTTPS, or on localhost.");
  if (!("Notification" in window))
    throw new Error("This browser shows notifications only once Truss is installed as an app.");
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error("This browser's settings block notifications.");
}

async function subscribe(occasions: Occasion[]): Promise<string> {
  await requirePermission();
  const { pushManager } = await navigator.serviceWorker.ready;
  const applicationServerKey = new Uint8Array((await notifications.getPushKey({})).key);
  const { endpoint, keys } = (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey })).toJSON();
  const address = { case: "push" as const, value: { endpoint, p256dh: keys?.p256dh, auth: keys?.auth } };
  return (await notifications.addTarget({ target: { occasions, address } })).target?.id ?? "";
}

export function Notifications() {
  const { value, error, reload } = useRequest("targets", (signal) =>
    allPages((page) => notifications.listTargets(page, { signal })),
  );
  const targets = value?.flatMap((page) => page.targets) ?? [];
  return (
    <>
      <ThisBrowser targets={targets} onChanged={reload} />
      <Section
        title="Sent by the hub"
        description="To ntfy, Slack or any other service that Apprise knows, and to browsers that are closed."
        actions={
          <Button icon={Plus} onClick={() => showDialog(<AppriseDialog onAdded={reload} />)}>
            Add a service
          </Button>
        }
      >
        <ErrorText>{error}</ErrorText>
        {targets.length > 0 && (
          <List label="Targets">
            {targets.map((target) => (
              <TargetRow key={target.id} target={target} onChanged={reload} />
            ))}
          </List>
        )}
      </Section>
    </>
  );
}

function ThisBrowser({ targets, onChanged }: { targets: Target[]; onChanged: () => void }) {
  const { badge, occasions, pushTargetId } = useAlerts();
  const pushing = targets.some(({ id }) => id === pushTargetId);
  const { busy, error, run } = useMutation();
  const change = (wanted: Occasion[], push: boolean) =>
    run(async () => {
      if (wanted.length > occasions.length) await requirePermission();
      useAlerts.setState({ occasions: wanted });
      if (push && wanted.length > 0) useAlerts.setState({ pushTargetId: await subscribe(wanted) });
      else if (pushing) await notifications.removeTarget({ targetId: pushTargetId });
      onChanged();
    });
  const toggled = (occasion: Occasion) =>
    occasions.includes(occasion) ? occasions.filter((each) => each !== occasion) : [...occasions, occasion];
  return (
    <Section title="In this browser" description="The chat that you have in view stays quiet.">
      <label className="row">
        <input type="checkbox" checked={badge} onChange={() => useAlerts.setState({ badge: !badge })} />
        Show the unread count on the tab
      </label>
      <fieldset className="stack" disabled={busy}>
        {[...OCCASIONS].map(([occasion, name]) => (
          <label key={name} className="row">
            <input
              type="checkbox"
              checked={occasions.includes(occasion)}
              onChange={() => change(toggled(occasion), pushing)}
            />
            Notify me of {name.toLowerCase()}
          </label>
        ))}
        <label className="row">
          <input
            type="checkbox"
            checked={pushing}
            disabled={!occasions.length}
            onChange={() => change(occasions, !pushing)}
          />
          Even while Truss is closed, by Web Push
        </label>
      </fieldset>
      <ErrorText>{error}</ErrorText>
    </Section>
  );
}

function TargetRow({
  target: { id: targetId, name, occasions, failure },
  onChanged,
}: {
  target: Target;
  onChanged: () => void;
}) {
  const { busy, run } = useMutation();
  const test = () =>
    run(() =>
      notifications
        .testTarget({ targetId })
        .then(() => toast(`Sent to ${name}.`))
        .finally(onChanged),
    );
  return (
    <ListRow
      icon={<Bell />}
      title={name}
      detail={occasions.map((occasion) => OCCASIONS.get(occasion)).join(" · ")}
      actions={
        <>
          <Button busy={busy} onClick={test}>
            Test
          </Button>
          <IconButton
            icon={Trash2}
            label={`Remove ${name}`}
            onClick={() => reportFailure(notifications.removeTarget({ targetId }).then(onChanged))}
          />
        </>
      }
    >
      <ErrorText>{failure}</ErrorText>
    </ListRow>
  );
}

function AppriseDialog({ onAdded }: { onAdded: () => void }) {
  async function add(form: FormData) {
    const address = { case: "appriseUrl" as const, value: textOf(form, "url") };
    const occasions = form.getAll("occasion").map(Number);
    await notifications.addTarget({ target: { address, occasions, linkBase: location.origin } });
    onAdded();
  }
  return (
    <FormDialog title="Add a service" action="Add" wide onSubmit={add}>
      <Field label="Apprise URL" hint={`To keep a key out of the database, write \${NAME} and set that for the hub.`}>
        <Input name="url" className="mono" placeholder="ntfy://my-topic" required />
      </Field>
      <div className="row wrap">
        {[...OCCASIONS].map(([occasion, name]) => (
          <label key={name} className="row">
            <input type="checkbox" name="occasion" value={occasion} defaultChecked />
            {name}
          </label>
        ))}
      </div>
    </FormDialog>
  );
}
