import { type ComponentType, useEffect, useState } from "react";
import { Loading } from "@/ui/Status";

/** As `lazy`, without Suspense, which would keep even a quick load off the screen for 300 ms. */
export function onDemand<Props extends object>(what: string, load: () => Promise<ComponentType<Props>>) {
  let Loaded: ComponentType<Props> | undefined;
  return function OnDemand(props: Props) {
    const [outcome, setOutcome] = useState<{ error?: unknown }>();
    useEffect(() => {
      load().then(
        (component) => {
          Loaded = component;
          setOutcome({});
        },
        (error) => setOutcome({ error }),
      );
    }, []);
    if (outcome?.error) throw outcome.error;
    return Loaded ? <Loaded {...props} /> : <Loading what={what} />;
  };
}
