/** The prices that you give to models, and the models that lack one. */

import { Dimension, type Price } from "@proto/cost_pb";
import { CircleHelp, Pencil, Plus, Tag, Trash2 } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { allPages } from "@/api/reading";
import { plural } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, textOf } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { ErrorText } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { costs, costsChanged, timeZone, useCostRequest } from "./spending";

function PriceDialog({ price }: { price: Partial<Price> }) {
  async function save(form: FormData) {
    const amount = (name: string) => (textOf(form, name) ? Number(textOf(form, name)) : undefined);
    await costs.setPrice({
      price: {
        model: price.model ?? textOf(form, "model"),
        inputUsd: amount("input"),
        outputUsd: amount("output"),
        cachedUsd: amount("cached"),
        cacheWriteUsd: amount("written"),
      },
    });
    costsChanged();
  }
  const dollars = { type: "number", min: 0, step: "any" };
  return (
    <FormDialog
      title={price.model ? `The price of ${price.model}` : "Give a model a price"}
      description="In US dollars for a million tokens. It holds for past calls too, unless their harness priced them."
      action="Save"
      onSubmit={save}
    >
      {!price.model && (
        <Field label="Model" hint="As its calls name it.">
          <Input name="model" required />
        </Field>
      )}
      <FieldRow>
        <Field label="Input">
          <Input name="input" {...dollars} defaultValue={price.inputUsd} required />
        </Field>
        <Field label="Output">
          <Input name="output" {...dollars} defaultValue={price.outputUsd} required />
        </Field>
      </FieldRow>
      <FieldRow>
        <Field label="Cache read">
          <Input name="cached" {...dollars} defaultValue={price.cachedUsd} placeholder="As input" />
        </Field>
        <Field label="Cache write">
          <Input name="written" {...dollars} defaultValue={price.cacheWriteUsd} placeholder="As input" />
        </Field>
      </FieldRow>
    </FormDialog>
  );
}

function inWords({ inputUsd, outputUsd, cachedUsd, cacheWriteUsd }: Price): string {
  const amounts = { input: inputUsd, output: outputUsd, "cache read": cachedUsd, "cache write": cacheWriteUsd };
  return Object.entries(amounts)
    .flatMap(([name, usd]) => (usd === undefined ? [] : `$${usd} ${name}`))
    .join(" · ");
}

export function Prices() {
  const operator = useIsOperator();
  const given = useCostRequest("prices", (signal) => allPages((page) => costs.listPrices(page, { signal })));
  const used = useCostRequest("models", (signal) =>
    allPages((page) => costs.listSpending({ timeZone, groupBy: [Dimension.MODEL], ...page }, { signal })),
  );
  const prices = given.value?.flatMap((page) => page.prices) ?? [];
  const unpriced = (used.value ?? [])
    .flatMap((page) => page.spending)
    .filter(({ model, spend }) => model && spend?.unpricedCalls);
  const edit = (price: Partial<Price>) => showDialog(<PriceDialog price={price} />);
  const remove = (model: string) => reportFailure(costs.removePrice({ model }).then(costsChanged));
  return (
    <Section
      title="Prices"
      description="Yours stand before list prices, for a million tokens. A call with no price counts towards no budget."
      actions={
        operator && (
          <Button icon={Plus} onClick={() => edit({})}>
            Give a price
          </Button>
        )
      }
    >
      <ErrorText>{given.error ?? used.error}</ErrorText>
      {prices.length + unpriced.length > 0 && (
        <List label="Prices">
          {unpriced.map(({ model, spend }) => (
            <ListRow
              key={model}
              icon={<CircleHelp />}
              title={model}
              detail={`No price is known for ${plural(spend?.unpricedCalls ?? 0, "call")} in the last 30 days`}
              actions={
                operator && <IconButton icon={Pencil} label={`Price ${model}`} onClick={() => edit({ model })} />
              }
            />
          ))}
          {prices.map((price) => (
            <ListRow
              key={`given ${price.model}`}
              icon={<Tag />}
              title={price.model}
              detail={inWords(price)}
              actions={
                operator && (
                  <>
                    <IconButton
                      icon={Pencil}
                      label={`Change the price of ${price.model}`}
                      onClick={() => edit(price)}
                    />
                    <IconButton
                      icon={Trash2}
                      label={`Remove the price of ${price.model}`}
                      onClick={() => remove(price.model)}
                    />
                  </>
                )
              }
            />
          ))}
        </List>
      )}
    </Section>
  );
}
