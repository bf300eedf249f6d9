<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="1" errors="0" time="107.821477">
	<testsuite tests="2" failures="0" time="0.025000" name="example.invalid/shop/bills" timestamp="2026-12-31T13:08:03Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.invalid/shop/bills" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    half_test.go:11: &#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.invalid/shop/bills" name="TestHalf" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="2" failures="1" time="0.015000" name="example.invalid/shop/sums" timestamp="2026-12-31T13:08:03Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.invalid/shop/sums" name="TestHalf" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestHalf&#xA;    half_test.go:7: got 1&#xA;--- FAIL: TestHalf (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.invalid/shop/sums" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    half_test.go:11: &#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
	</testsuite>
</testsuites>
